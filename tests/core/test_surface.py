"""Walks the catalog, so that a new function cannot skip the rules."""

import inspect

import pgomics
from pgomics.client.base import Handle
from pgomics.operations.arguments import find_operation

# The handle that a method belongs to supplies these.
IMPLIED = {"dataset", "model", "result", "owner"}


def handles(kind=Handle):
    for subclass in kind.__subclasses__():
        yield subclass
        yield from handles(subclass)


def test_operations_take_the_arguments_of_their_functions(db):
    operations = db.sql("SELECT function, target FROM omics_internal.operation")
    assert len(operations) > 5
    for function, target in operations.itertuples(index=False):
        taken = list(inspect.signature(find_operation(target)).parameters)[1:]
        declared = [name for name, _ in db._session.signature(function).arguments]
        assert sorted(taken) == sorted(declared), function


def test_python_has_every_function_with_the_same_arguments_and_defaults(db):
    assert issubclass(pgomics.Connection, Handle)
    problems = []
    for function, signature in db._session.signatures.items():
        methods = {vars(kind)[function] for kind in handles() if function in vars(kind)}
        methods = [method for method in methods if inspect.isfunction(method)]
        if not methods:
            problems.append(f"{function}: no method")
        defaults = db._session._default_values(signature)
        for method in methods:
            parameters = dict(inspect.signature(method).parameters)
            wanted = [n for n, _ in signature.arguments if n in parameters or n not in IMPLIED]
            if [n for n in parameters if n not in ("self", "into")] != wanted:
                problems.append(f"{function}: takes {list(parameters)}, not {wanted}")
            problems += [
                f"{function}: {name} defaults to {parameters[name].default!r}, not {value!r}"
                for name, value in defaults.items()
                if name in parameters and parameters[name].default != value
            ]
            if not method.__doc__:
                problems.append(f"{function}: no docstring")
    assert problems == []


def test_everything_public_has_a_comment(sql):
    bare = """SELECT proname FROM pg_proc WHERE pronamespace = 'omics'::regnamespace
              AND obj_description(oid, 'pg_proc') IS NULL
              UNION ALL
              SELECT relname FROM pg_class WHERE relnamespace = 'omics'::regnamespace
              AND obj_description(oid, 'pg_class') IS NULL"""
    assert sql.execute(bare).fetchall() == []
