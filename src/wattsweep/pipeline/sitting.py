"""One invocation of the pipeline, with the study as it stood at the start."""

import os
import secrets
import time
from pathlib import Path

from pydantic import BaseModel

from wattsweep.errors import WattsweepError
from wattsweep.study.campaign import Campaign
from wattsweep.study.config import Study
from wattsweep.study.plan import Plan

_VARIABLE = "WATTSWEEP_SITTING"


class Sitting(BaseModel):
    """Jobs inherit it through the environment, so editing the config cannot reach them."""

    name: str
    study: Study

    @classmethod
    def begin(cls, study: Study) -> "Sitting":
        started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        sitting = cls(name=f"{started}-{secrets.token_hex(2)}", study=study)
        os.environ[_VARIABLE] = sitting.model_dump_json()
        return sitting

    @classmethod
    def inherited(cls) -> "Sitting":
        if _VARIABLE not in os.environ:
            raise WattsweepError(
                f"{_VARIABLE} is not set. Start jobs through `snakemake` or `wattsweep run`, with "
                "an executor that passes the environment on."
            )
        return cls.model_validate_json(os.environ[_VARIABLE])

    @property
    def campaign(self) -> Campaign:
        return Campaign(self.study.campaign)

    @property
    def folder(self) -> Path:
        return self.campaign.root / "sittings" / self.name

    def plan(self) -> Plan:
        hardware = self.campaign.hardware()
        if hardware is None:
            raise nothing_measured(self.campaign)
        return Plan(self.study, hardware)


def nothing_measured(campaign: Campaign) -> WattsweepError:
    return WattsweepError(
        f"{campaign.samples} holds no run of this study. Measure first with `snakemake` or "
        "`wattsweep run`. For older samples, use their campaign, seed, warmup and stopping rule."
    )
