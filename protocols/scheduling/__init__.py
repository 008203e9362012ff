"""Schedules that several protocols use: factors, phases, constant stimuli and adaptive tracks."""
