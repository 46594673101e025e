"""What the terminal shows around a sitting. `progress` shows what happens in between.

- `notices` says what is to be measured, and warns of what could spoil it.
- `results` prints the answers and the report's path.
- `failures` says which runs and jobs have failed or were skipped, and why.
"""
