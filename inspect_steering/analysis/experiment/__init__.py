"""Judging an experiment: did the steering change the task's score, do damage, or get noticed?"""
