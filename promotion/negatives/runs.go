package negatives

// CalibrationRuns is how many of a contract's newest VERIFIED runs a calibration replays by default.
const CalibrationRuns = 1000
