"""Functions that a release had and the workflow does not call. `compatibility` leads to them."""

import sys

from wattsweep.pipeline.child_process import wait_for_children
from wattsweep.pipeline.jobs.kernel_run import run_job
from wattsweep.pipeline.jobs.measuring_process import measure_order
from wattsweep.pipeline.orders import Order
from wattsweep.pipeline.parts import Places, lay_out
from wattsweep.pipeline.sitting import Sitting
from wattsweep.study import anchors


def measure_round(sitting: Sitting, repeat: int) -> None:
    """Run the `kernel_run` jobs of one round in turn, on the first GPU that the probe found."""
    plan = sitting.plan()
    if runs := anchors.pending(plan, sitting.name, repeat):
        (part,) = lay_out(plan, sitting.name, {repeat: runs}, Places())
        for job in part.jobs:
            run_job(sitting, job)
        wait_for_children()


def measure(sitting: Sitting) -> None:
    """Measure the runs of the `Order` on stdin."""
    measure_order(sitting, Order.model_validate_json(sys.stdin.buffer.read()))
