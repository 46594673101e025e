"""The protocol of one run, and finding the hardware to run it on."""
