"""Whose reply a trial is. A role chooses the model and is part of every stored key, so these never change."""

TARGET, REFERENCE, MODEL = "target", "reference", "model"
OUTSIDER = "outsider"
HELPER, JUDGE, REFLECTION, ENCODER = "helper", "judge", "reflection", "encoder"
REHEARSAL, DECOY, STUDY = "rehearsal", "decoy", "study"
"""Further work for a reference's model."""
