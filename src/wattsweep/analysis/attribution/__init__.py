"""Power and energy per type of task, from a sensor that is far slower than the tasks."""
