"""Running programs: `Executor`, `CompiledProgram`, and passes over a dataset."""
