"""The files that wattsweep writes. Other people's files are read by `readers`.

- `record` is the sample file of one run.
- `task_traces` is the trace file of a program's tasks.
- `profile_record` is the file of a program's profile.
- `channels` names what sensors record.
- `calibration` holds how each reading trails the true power.
- `stored_calibration` is the file that keeps that for a sensor.
- `occupancy` is the file of one configuration's occupancy.
- `round_records` is the file in which a round notes its progress and failures.
- `run_times` is the file in which it notes how long each run took.
- `search_records` is the journal in which a search notes its trials, and the file of its result.
- `campaign_tables` lists a campaign's CSV tables of results.
- `result_tables` writes and reads them.
- `paths` names the files and folders in a campaign.
"""
