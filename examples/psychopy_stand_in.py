"""A lab's own PsychoPy staircase, piloted by a virtual participant: python psychopy_stand_in.py"""

import random

from psychopy.data import StairHandler

from sim import StandIn

participant = StandIn("staircase", place=0)  # the first participant of that scenario
order = random.Random(1)
stairs = StairHandler(6, stepSizes=[4, 2], nTrials=300, nUp=1, nDown=2, applyInitialRule=False, maxVal=20)

for difference in stairs:
    taller = order.randrange(2)
    sizes = [difference * (interval == taller) for interval in range(2)]
    # With a person: draw both bars, then  answer = "12".index(event.waitKeys(keyList=["1", "2"])[0])
    answer = participant.judge({"size": sizes})
    stairs.addResponse(int(answer == taller))

reversals = stairs.reversalIntensities[4:]
print(f"threshold: {sum(reversals) / len(reversals):.2f} mm")
