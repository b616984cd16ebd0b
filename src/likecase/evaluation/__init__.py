"""Measure how well a method retrieves, and simulate scans to measure it on."""

from likecase.evaluation.encoders import EncoderComparison, compare_encoders
from likecase.evaluation.protocol import Protocol
from likecase.evaluation.result import Evaluation
from likecase.evaluation.run import evaluate

__all__ = ["EncoderComparison", "Evaluation", "Protocol", "compare_encoders", "evaluate"]
