"""Responses to `ObjectTrials`: shapes, how they are seen and grasped, and the category learners."""
