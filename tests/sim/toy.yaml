title: Toy
cohort: {n: 10}
participant:
  cues: {size: {noise: 1}}
protocol: {kind: "toy.py:Toy"}
analysis:
  - {name: mean, test: t, measure: score}
null_hypothesis: {protocol.effect: 0}
