"""Text that looks like a feature's instruction, and isn't one."""

import pytest

from opmatrix.commands.audit.prove.features import SPECIALS, features_used
from opmatrix.machine.cpus import FEATURES

X86_DECOYS = """
	.file	"vdpbf16ps %zmm0"
vdpbf16ps:                      # vaddps %zmm0, %zmm1, %zmm2
	callq	zmm0@PLT                ## %ymm1 = mem
	pushq	%rbx
	vpshufb	%xmm0, %xmm1, %xmm2
	vmovshdup	%xmm0, %xmm1
	.asciz	"tdpbssd %tmm0, %tmm1, %tmm2"
"""
ARM_DECOYS = """
	.arch armv9-a+sve2+sme+bf16
bfdot:                          // ptrue p0.s
	bl	z0.s                    ; smstart
	adrp	x0, za0.s
	bfi	w0, w1, #16, #16
	bfxil	w0, w1, #0, #16
	fcvt	s0, h0
	fcvtl	v0.4s, v0.4h
	fcvtn2	v0.8h, v1.4s
	ldr	h0, [x0]
	add	v0.8h, v0.8h, v1.8h
	cnt	v0.8b, v0.8b
	.asciz	"sdot v0.4s, v1.16b, v2.16b"
__extendhfsf2:
.Lfunc_begin3:
	fmov	w8, h0
"""


@pytest.mark.parametrize(("arch", "decoys"), [("x86_64", X86_DECOYS), ("aarch64", ARM_DECOYS)], ids=SPECIALS)
def test_only_the_kernels_instructions_count(arch, decoys):
    assert features_used(arch, decoys) == set()


@pytest.mark.parametrize(
    ("arch", "line", "features"),
    [
        ("x86_64", ".L1: vaddps %ymm0, %ymm1, %ymm2", {"avx", "avx2"}),
        ("x86_64", "vcvtps2ph $4, %xmm0, %xmm1", {"f16c"}),
        ("x86_64", "vcvtsh2ss %xmm0, %xmm0, %xmm0", {"avx512_fp16"}),
        ("x86_64", "vpdpwssd %xmm0, %xmm1, %xmm2", {"avx512_vnni"}),
        ("aarch64", "fmov w8, h0", {"fp16"}),
        ("aarch64", "fcvtzs v0.8h, v0.8h", {"fp16"}),
        ("aarch64", "bfcvt h0, s0", {"bf16"}),
        ("aarch64", "cntw x8", {"sve", "sve2"}),
        ("aarch64", "str z8, [sp]", {"sve", "sve2"}),
        ("aarch64", "smstart", {"sme", "sme2"}),
    ],
)
def test_an_instruction_after_the_decoys(arch, line, features):
    decoys = X86_DECOYS if arch == "x86_64" else ARM_DECOYS
    assert features_used(arch, f"{decoys}main_compute_:\n\t{line}\n") == features


@pytest.mark.parametrize("arch", SPECIALS)
def test_the_names_are_those_of_the_host(arch):
    named = {name for each in SPECIALS[arch] for name in (each.name, each.yields_to) if name}
    assert named <= {each.name for each in FEATURES[arch]}
