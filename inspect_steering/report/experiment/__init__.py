"""An experiment's part of the report: did the steering work, beyond controls, and at which dose is it safe to use?"""
