"""Tiny stand-ins for published models, with the same inputs, outputs and weight names."""

import zlib

import numpy as np
import onnx

from models.common.boxes import as_boxes

WIDTH, ROUNDS = 64, 2  # of the small PaGE


def write_graph(path, text):
    header = '<ir_version: 8, opset_import: ["": 17]>\n'
    onnx.save(onnx.parser.parse_model(header + text), path)
    return path


def gazelle(path, side=320, heads="heads", inout=True, gain=1.0):
    """Its heatmap is the blue plane's patches. Its `inout` is a box's width in whole patches."""
    patch = 14 if side == 448 else 16
    outputs = "float[heads, rows, columns] heatmap" + ", float[heads] inout" * inout
    return write_graph(
        path,
        f"""gazelle (float[1, 3, {side}, {side}] image_bgr, float[1, {heads}, 4] bboxes_x1y1x2y2)
            => ({outputs})
            <int64 zero = {{0}}, int64 two = {{2}}, int64[2] last = {{1, 2}}, float full = {{255}},
             float grid = {{{side // patch}}}, float hundred = {{100}}, float gain = {{{gain}}}> {{
            pooled = AveragePool <kernel_shape = [{patch}, {patch}], strides = [{patch}, {patch}]>
                (image_bgr)
            blue = Gather <axis = 1> (pooled, zero)
            scaled = Div (blue, full)
            shaped = Pow (scaled, gain)
            boxes = Gather (bboxes_x1y1x2y2, zero)
            exact = Mul (boxes, grid)
            cells = Round (exact)
            left = Gather <axis = 1> (cells, zero)
            right = Gather <axis = 1> (cells, two)
            width = Sub (right, left)
            inout = Div (width, hundred)
            each = Unsqueeze (inout, last)
            heatmap = Mul (shaped, each)
        }}""",
    )


def deim(path, rows):
    """It gives `rows`, with each score scaled by how blue the picture is."""
    listed = ", ".join(map(str, np.ravel(rows).astype(float)))
    return write_graph(
        path,
        f"""deim (float[N, 3, H, W] input_bgr) => (float[N, {len(rows)}, 6] label_xyxy_score)
            <float[1, {len(rows)}, 6] rows = {{{listed}}}, int64 zero = {{0}},
             float[6] kept = {{255, 255, 255, 255, 255, 0}}, float full = {{255}}> {{
            plane = Gather <axis = 1> (input_bgr, zero)
            blue = ReduceMean (plane)
            factors = Max (blue, kept)
            scaled = Div (factors, full)
            label_xyxy_score = Mul (rows, scaled)
        }}""",
    )


def spots():
    """Blue at the upper right, red at the lower left."""
    image = np.zeros((240, 640, 3), np.uint8)
    image[24:72, 448:576, 0] = image[168:216, 64:192, 2] = 255
    return image


def heads_of_widths(cells):
    return as_boxes([(0.1, 0.4, 0.1 + count / 20, 0.6) for count in cells])


def published_shapes(nesting):
    def layer(name, *shape):
        return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    w = WIDTH
    block = layer("norm1", w) | layer("norm2", w) | layer("attn.proj", w, w)
    block |= layer("mlp.fc1_g", 4 * w, w) | layer("mlp.fc1_x", 4 * w, w)
    block |= layer("mlp.fc2", w, 4 * w) | {"attn.qkv.weight": (3 * w, w)}
    cross = layer("norm_q", w) | layer("norm_kv", w) | layer("attn.proj", w, w)
    cross |= {f"attn.{name}.weight": (w, w) for name in "qkv"}
    dino = layer("norm1", w) | layer("norm2", w) | {"attention.k_proj.weight": (w, w)}
    for name in "qvo":
        dino |= layer(f"attention.{name}_proj", w, w)
    dino |= layer("mlp.up_proj", 4 * w, w) | layer("mlp.down_proj", w, 4 * w)
    dino |= {"layer_scale1.lambda1": (w,), "layer_scale2.lambda1": (w,)}
    start = {"cls_token": (1, 1, w), "mask_token": (1, 1, w), "register_tokens": (1, 4, w)}
    start |= layer("patch_embeddings", w, 3, 16, 16)
    groups = {
        "heatmap_head.": layer("0", w, w, 2, 2) | {"1.weight": (1, w, 1, 1)},
        "inout_head.": layer("0", 128, 2 * w) | layer("3", 1, 128),
    }
    for side in ("scene", "head"):
        tower = f"{side}_branch_backbone.model."
        groups |= {f"{tower}embeddings.": start, f"{tower}{nesting}layer.0.": dino}
        groups |= {tower: layer("norm", w), f"{side}_self_attn_layers.0.": block}
        groups[f"{side}_"] = {"inout_token": (1, 1, w), "register_tokens": (1, 4, w)}
        groups[f"{side}_proj."] = layer("1", w, w, 1, 1)
        for index in range(ROUNDS):
            groups[f"scene_head_interaction_layers.{index}.cross_attn_{side}."] = cross
            groups[f"scene_head_interaction_layers.{index}.vit_block_{side}."] = block
    return {start + key: shape for start, group in groups.items() for key, shape in group.items()}


def published_weights(nesting="model."):
    weights = {}
    for key, shape in published_shapes(nesting).items():
        seed = zlib.crc32(key.replace("model.", "").encode())
        values = np.random.RandomState(seed).standard_normal(shape).astype(np.float32)
        weights[key] = values / np.float32(np.sqrt(np.prod(shape[1:])))
    return weights


def object_tracker(path):
    """VitTrack's inputs and outputs. It finds the template's mean colour, at an unchanged size."""
    return write_graph(
        path,
        """tracker (float[1, 3, 128, 128] template, float[1, 3, 256, 256] search)
            => (float[1, 1, 16, 16] output1, float[1, 2, 16, 16] output2,
                float[1, 2, 16, 16] output3)
            <int64[2] low = {32, 32}, int64[2] high = {96, 96}, int64[2] sides = {2, 3},
             int64[4] shape = {1, 2, 16, 16}, float best = {0.7}, float quarter = {0.25},
             float half = {0.5}> {
            middle = Slice (template, low, high, sides)
            colour = GlobalAveragePool (middle)
            means = AveragePool <kernel_shape = [64, 64], strides = [16, 16],
                pads = [24, 24, 24, 24]> (search)
            difference = Sub (means, colour)
            distance = ReduceL2 <axes = [1]> (difference)
            halved = Mul (distance, half)
            negative = Neg (halved)
            likeness = Exp (negative)
            output1 = Mul (likeness, best)
            output2 = Expand (quarter, shape)
            output3 = Expand (half, shape)
        }""",
    )
