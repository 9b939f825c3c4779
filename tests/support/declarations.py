"""Each declaration of numerics, with the faulty kernels whose fault is just what it allows."""

_ROUNDED_STEPS = {
    "conv2d-rounding_before_the_bias",
    "matmul-narrow_products",
    "avg_pool2d-narrow_reciprocal",
    "softmax-exps_stored_in_the_output",
    "layer_norm-rounding_before_gamma",
}
DECLARATIONS = [
    (
        {"subnormals": "flush"},
        {
            "conv2d-subnormal_data_as_zero",
            "multiply-subnormal_results_as_zero",
            "exp-no_subnormal_results",
            "log-subnormals_as_zero",
            "cast-widening_without_subnormals",
        },
    ),
    (
        {"nan_in_max": "drop"},
        {
            "conv2d-relu_that_drops_nan",
            "maximum-nan_lost_from_the_second",
            "relu-nan_lost_in_the_tail",
            "max_pool2d-nan_ignored",
        },
    ),
    ({"intermediates": "dtype"}, {*_ROUNDED_STEPS, "sigmoid-narrow_exp"}),
    (
        {"accumulator": "dtype"},
        {
            *_ROUNDED_STEPS,
            "matmul-narrow_accumulator",
            "matmul-rounding_between_k_blocks",
            "avg_pool2d-narrow_accumulator",
            "sum-narrow_accumulator",
        },
    ),
    ({"products": "tf32"}, {"matmul-tf32_multiply"}),
    ({"int8_pairs": "saturate"}, {"matmul-saturating_pairs"}),
    (
        {"ulps": 4.0},
        {
            "conv2d-truncation",
            "add-truncation",
            "cast-ties_away_from_zero",
            "cast-overflow_just_above_the_largest",
            "avg_pool2d-narrow_reciprocal",
            "softmax-exps_stored_in_the_output",
        },
    ),
    (
        {"absolute": 2e-7},
        {
            "multiply-lost_sign_of_zero",
            "exp-no_subnormal_results",
            "log-cancellation_near_one",
            "sigmoid-by_tanh",
        },
    ),
]
