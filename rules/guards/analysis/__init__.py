"""What matched code means: what it demands, accesses and checks. The detectors share it."""
