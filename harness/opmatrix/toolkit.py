"""Public helpers and optional abilities for backends, which docs/backend-toolkit.md describes.

Each name is imported when it is first used, so a description doesn't pay for what sessions need.
"""

from typing import TYPE_CHECKING

from opmatrix.base.lazy import import_on_use

if TYPE_CHECKING:
    from opmatrix.api.abilities import Bundles as Bundles
    from opmatrix.api.abilities import Diagnoses as Diagnoses
    from opmatrix.api.abilities import Emulates as Emulates
    from opmatrix.api.abilities import ServesTests as ServesTests
    from opmatrix.api.abilities import ShowsCode as ShowsCode
    from opmatrix.api.abilities import Watcher as Watcher
    from opmatrix.api.abilities import Watches as Watches
    from opmatrix.api.arrays import OUTPUT_FENCE as OUTPUT_FENCE
    from opmatrix.api.arrays import POISON as POISON
    from opmatrix.api.arrays import Array as Array
    from opmatrix.api.arrays import numpy_dtype as numpy_dtype
    from opmatrix.api.backend import Packages as Packages
    from opmatrix.api.buffers import Buffers as Buffers
    from opmatrix.api.buffers import Region as Region
    from opmatrix.api.code import Code as Code
    from opmatrix.api.code import Compiled as Compiled
    from opmatrix.api.code import MachineCode as MachineCode
    from opmatrix.api.code import Reuse as Reuse
    from opmatrix.api.copies import Copy as Copy
    from opmatrix.api.copies import NativeLibrary as NativeLibrary
    from opmatrix.api.copies import files_of as files_of
    from opmatrix.api.dlpack import dlpack_capsule as dlpack_capsule
    from opmatrix.api.dlpack import dlpack_code as dlpack_code
    from opmatrix.api.dtypes import DTYPES as DTYPES
    from opmatrix.api.dtypes import DType as DType
    from opmatrix.api.linker import bind as bind
    from opmatrix.api.linker import intruder as intruder
    from opmatrix.api.linker import open_library as open_library
    from opmatrix.api.registry import foreign_modules as foreign_modules
    from opmatrix.api.registry import kernel_names as kernel_names
    from opmatrix.api.session import Died as Died
    from opmatrix.api.session import check_result as check_result
    from opmatrix.api.session import each_result as each_result
    from opmatrix.api.signature import arguments_of as arguments_of
    from opmatrix.api.stock import OutsiderWatch as OutsiderWatch
    from opmatrix.base.cache.digests import code_under as code_under
    from opmatrix.base.cache.digests import digest as digest
    from opmatrix.base.cache.digests import first_changed as first_changed
    from opmatrix.base.cache.digests import stamp as stamp
    from opmatrix.base.cache.store import Store as Store
    from opmatrix.base.cache.store import key_of as key_of
    from opmatrix.base.errors import nearest as nearest
    from opmatrix.base.errors import unknown as unknown
    from opmatrix.base.process.clock import untimed as untimed
    from opmatrix.base.process.endings import ending as ending
    from opmatrix.base.process.importing import import_module as import_module
    from opmatrix.base.process.importing import withholding as withholding
    from opmatrix.base.process.inventory import imported_packages as imported_packages
    from opmatrix.base.process.inventory import is_foreign_file as is_foreign_file
    from opmatrix.base.process.inventory import module_files as module_files
    from opmatrix.base.process.memory import anonymous_file as anonymous_file
    from opmatrix.base.process.memory import reuse_freed_memory as reuse_freed_memory
    from opmatrix.base.process.notes import notes_descriptor as notes_descriptor
    from opmatrix.base.process.recorder import Loaded as Loaded
    from opmatrix.base.process.symbols import loaded_libraries as loaded_libraries
    from opmatrix.base.process.symbols import provider as provider
    from opmatrix.base.process.threads import in_new_thread as in_new_thread
    from opmatrix.base.process.worker import START_SECONDS as START_SECONDS
    from opmatrix.base.process.worker import Worker as Worker
    from opmatrix.base.process.worker import WorkerError as WorkerError
    from opmatrix.base.project import HARNESS as HARNESS
    from opmatrix.base.project import bundled as bundled
    from opmatrix.machine.cpuinfo import known_features as known_features
    from opmatrix.machine.cpus import FEATURES as FEATURES
    from opmatrix.machine.cpus import arch_name as arch_name
    from opmatrix.machine.cpus import best_level as best_level
    from opmatrix.machine.cpus import find_feature as find_feature
    from opmatrix.machine.cpus import usable as usable
    from opmatrix.machine.detect import detect_cpu as detect_cpu
    from opmatrix.machine.feature_words import features_in as features_in
    from opmatrix.machine.host import CUDA_DRIVER as CUDA_DRIVER
    from opmatrix.machine.host import Emulator as Emulator
    from opmatrix.machine.needs import lacking as lacking
    from opmatrix.machine.needs import wrong_machine as wrong_machine
    from opmatrix.machine.nvidia import find_gpus as find_gpus
    from opmatrix.machine.programs import output_of as output_of
    from opmatrix.machine.programs import version_of as version_of
    from opmatrix.machine.spelling import WrittenOptions as WrittenOptions
    from opmatrix.machine.spelling import flag_value as flag_value
    from opmatrix.machine.spelling import many_values as many_values
    from opmatrix.machine.spelling import one_value as one_value
    from opmatrix.machine.spelling import split_target as split_target
    from opmatrix.machine.target import Packed as Packed
    from opmatrix.machine.triple import Triple as Triple
    from opmatrix.machine.triple import parse_triple as parse_triple
    from opmatrix.planning.bundle.archive import Archive as Archive
else:
    __getattr__ = import_on_use(__name__)
