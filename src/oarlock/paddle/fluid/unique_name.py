from oarlock.ir.unique_name import UniqueNameGenerator, generate, guard, switch

generate_with_ignorable_key = generate

__all__ = ["UniqueNameGenerator", "generate", "generate_with_ignorable_key", "guard", "switch"]
