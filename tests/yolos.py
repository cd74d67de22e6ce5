"""Tiny ONNX files with the inputs and outputs of real YOLO exports, in which a person is a patch of pure red."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BOX = (24.0, 64.0)  # the width and height that they give every person, in pixels of their input


def write_yolo(path, family, size=(96, 128), classes=3, person=0, metadata=None, dtype=np.float32):
    """`size` None takes any. Each cell of the coarsest grid scores by how red it is, and frames its own centre."""
    nodes, constants = [], []

    def constant(value, kind=np.float32):
        constants.append(numpy_helper.from_array(np.array(value, kind), f"constant{len(constants)}"))
        return constants[-1].name

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    is_v8 = family == "yolov8"
    redness = np.reshape([0.9, -2, -2] if is_v8 else np.array([-2, -2, 0.9]) / 255, (1, 3, 1, 1))
    red, levels = node("Conv", node("Cast", "images", to=TensorProto.FLOAT), constant(redness)), []
    for stride in (8, 16, 32):
        cells = node("Relu", node("AveragePool", red, kernel_shape=[stride] * 2, strides=[stride] * 2))
        zero = node("Mul", cells, constant(0))
        half, one = node("Add", zero, constant(0.5)), node("Add", zero, constant(1))
        if family == "yolox":
            box = [half, half, *(node("Add", zero, constant(np.log(side / stride))) for side in BOX)]
        else:
            centres = (node("Sub", node("CumSum", one, constant(axis, np.int64)), half) for axis in (3, 2))
            box = [*(node("Mul", centre, constant(stride)) for centre in centres)]
            box += [node("Add", zero, constant(side)) for side in BOX]
        scores = [(cells if stride == 32 else zero) if index == person else one for index in range(classes)]
        rows = node("Concat", *box, *[one] * (not is_v8), *scores, axis=1)
        levels.append(node("Reshape", rows, constant([0, 0, -1], np.int64)))
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    output = node(
        "Cast", node("Transpose", node("Concat", *levels, axis=2), perm=[0, 1, 2] if is_v8 else [0, 2, 1]), to=kind
    )
    image = helper.make_tensor_value_info("images", kind, [1, 3, *(size or ("height", "width"))])
    return write_graph(path, nodes, image, helper.make_tensor_value_info(output, kind, None), constants, metadata)


def write_graph(path, nodes, given, output, constants=(), metadata=None):
    graph = helper.make_graph(nodes, "test", [given], [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path
