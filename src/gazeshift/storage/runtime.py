"""ONNX Runtime sessions."""

import onnxruntime

from gazeshift.errors import ModelError

onnxruntime.disable_telemetry_events()


def open_session(graph: bytes, name: str, remedy: str) -> onnxruntime.InferenceSession:
    """Load a graph to run on one CPU thread: it is so small that more threads or a GPU would only add delay."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise ModelError(f"{name} is damaged or another kind of file. {remedy}") from error
