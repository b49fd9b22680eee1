/* Measures how many instructions this CPU's PMU adds for each interrupt and each page fault. */
#pragma once

#include "model/count_result.h"

/* Logs its failures. -ENODEV, with a warning, where no PMU counts instructions. */
int calibration_measure(struct calibration *calibration);
