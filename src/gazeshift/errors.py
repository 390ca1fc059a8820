"""Errors that a user can mend. Each message names the file, the cause and the fix."""


class GazeShiftError(Exception):
    """The base of every error that the command prints as a short message."""


class RecordingError(GazeShiftError):
    """A video, image folder or array cannot be used."""


class TableError(GazeShiftError):
    """A target or gaze table cannot be used."""


class MissingColumnError(TableError):
    """A table lacks a column that is needed."""


class SettingsError(GazeShiftError):
    """An option or recipe is invalid."""


class ModelError(GazeShiftError):
    """A model or profile is damaged, or does not fit the recording."""


class CalibrationError(GazeShiftError):
    """The targets and frames do not determine a calibration."""


class TrainingError(GazeShiftError):
    """Training cannot give a usable model."""


class OutputError(GazeShiftError):
    """An output cannot be written, or would destroy something."""
