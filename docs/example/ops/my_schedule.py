import opmatrix


@opmatrix.tvm_kernel("matmul", name="tiled", supports=lambda params: params.dtype != "int8")
def tiled(params, target):
    from tvm import s_tir, te, topi

    a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    sums = topi.nn.matmul(a, b, None, "float32", params.transpose_a, params.transpose_b)
    schedule = s_tir.Schedule(te.create_prim_func([a, b, topi.cast(sums, params.dtype)]))
    *_, column, k = schedule.get_loops(schedule.get_sblock(sums.name))
    outer, inner = schedule.split(column, [None, 8])
    schedule.reorder(outer, k, inner)
    return schedule.mod
