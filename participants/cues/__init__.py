"""Responses to `CueTrials`: the senses measure the cues, an observer infers, and a task decides."""
