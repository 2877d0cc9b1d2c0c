"""Mean average precision over many batches, whose outcomes the program keeps in the scope."""

from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir import unique_name
from oarlock.ir.defaults import program_guard
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers
from oarlock.paddle.fluid.executor import Executor
from oarlock.paddle.fluid.layers.detection import detection_map


class DetectionMAP:
    """`get_map_var` gives the variables to fetch: the score of this batch, and of all since `reset`.

    Differs: A `background_label` other than 0 is left out, which Paddle ignored. Class 0 counts if it has true boxes.
    """

    def __init__(
        self,
        input: Variable,
        gt_label: Variable,
        gt_box: Variable,
        gt_difficult: Variable | None = None,
        class_num: int = 0,
        background_label: int = 0,
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        self.helper = LayerHelper("map_eval")
        marks = [layers.cast(each, gt_box.dtype) for each in (gt_label, gt_difficult) if each is not None]
        given = (input, layers.concat([*marks, gt_box], 1), class_num, background_label, overlap_threshold)
        self.cur_map = detection_map(*given, evaluate_difficult, ap_version=ap_version)
        self.states = [
            self._create_state("accum_pos_count", "int32", [class_num, 1]),
            self._create_state("accum_true_pos", gt_box.dtype, [0, 2]),
            self._create_state("accum_false_pos", gt_box.dtype, [0, 2]),
        ]
        self.has_state = self._create_state("has_state", "int32", [1])
        self.accum_map = detection_map(*given, evaluate_difficult, self.has_state, self.states, self.states, ap_version)
        layers.fill_constant([1], "int32", 1, out=self.has_state)

    def _create_state(self, suffix: str, dtype: object, shape: list[int]) -> Variable:
        name = f"{unique_name.generate(self.helper.name)}_{suffix}"
        state = self.helper.create_variable(name=name, persistable=True, dtype=dtype, shape=shape)
        self.helper.set_variable_initializer(state, Constant(0))
        return state

    def get_map_var(self) -> tuple[Variable, Variable]:
        return self.cur_map, self.accum_map

    def reset(self, executor: Executor, reset_program: Program | None = None) -> None:
        program = Program() if reset_program is None else reset_program
        with program_guard(program):
            flag = program.current_block().create_var(name=self.has_state.name, dtype="int32", persistable=True)
            layers.fill_constant([1], "int32", 0, out=flag)
        executor.run(program)
