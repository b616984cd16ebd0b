"""Use labels and feedback: learned metrics and suggestions."""
