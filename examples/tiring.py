"""A test of your own: does accuracy fall as the session wears on?"""

import numpy as np
from scipy.stats import ttest_1samp


def tiring(trials):
    """`trials` has the columns of trials.csv, for the people of one study who were kept."""
    slopes = [
        np.polyfit(rows["onset_s"] / 3600, rows["correct"], 1)[0]  # the change in accuracy per hour
        for _, rows in trials.groupby("participant")
    ]
    test = ttest_1samp(slopes, 0, alternative="less")
    return {"p": test.pvalue, "effect": np.mean(slopes)}
