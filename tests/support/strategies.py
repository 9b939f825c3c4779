from hypothesis import strategies as st
from opmatrix.ops.conv2d.definition import Conv2d


@st.composite
def convolutions(draw, dtypes=("float32", "float16", "bfloat16")):
    def pair(most):
        return draw(st.tuples(st.integers(1, most), st.integers(1, most)))

    groups, kernel, dilation = draw(st.integers(1, 4)), pair(4), pair(3)
    padding = draw(st.tuples(*[st.integers(0, 4)] * 4))
    least = [max(1, (kernel[axis] - 1) * dilation[axis] + 1 - sum(padding[axis::2])) for axis in (0, 1)]
    return Conv2d(
        batch=draw(st.integers(1, 2)),
        in_channels=groups * draw(st.integers(1, 5)),
        size=[each + draw(st.integers(0, 20)) for each in least],
        out_channels=groups * draw(st.integers(1, 20)),
        kernel=kernel,
        stride=pair(3),
        dilation=dilation,
        padding=padding,
        groups=groups,
        layout=draw(st.sampled_from(["NCHW", "NHWC"])),
        bias=draw(st.booleans()),
        relu=draw(st.booleans()),
        dtype=draw(st.sampled_from(dtypes)),
    )
