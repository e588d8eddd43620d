"""Run by either version: prints, as JSON, all that a program could have come to rely on."""

import inspect
import json
import pkgutil
from importlib import import_module

import click
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import arguendo
import arguendo.learners
from arguendo.cli import cli
from arguendo_core.wire import v1

# By command or function: what a caller must give.
required = {}


def commands(command, path):
    offered, required[path] = {}, []
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for p in command.params:
        names = [f"argument {arguments.index(p)}"] if p in arguments else p.opts + p.secondary_opts
        for name in names:
            offered[name] = {"flag": getattr(p, "is_flag", False), "values": p.nargs}
            offered[name] |= {f"choice {c}": True for c in getattr(p.type, "choices", ())}
            offered[name] |= {"repeats": True} if p.multiple else {}
        required[path] += names if p.required else []
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            offered[name] = commands(command.get_command(context, name), f"{path} {name}")
    return offered


def signature(function, path):
    offered, required[path] = {}, []
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        offered[p.name] = {"position": position} if p.kind < p.VAR_POSITIONAL else {}
        offered[p.name] |= {"by name": True} if p.kind != p.POSITIONAL_ONLY else {}
        if p.default is not p.empty:
            offered[p.name]["default"] = repr(p.default)
        elif p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            required[path].append(p.name)
    return offered


def python(item, path):
    if inspect.isfunction(item) or inspect.ismethod(item):
        return signature(item, path)
    if not inspect.isclass(item):
        return {}
    own = [base for base in item.__mro__ if base.__module__.startswith("arguendo")]
    names = {name for base in own for name in vars(base) if name[0] != "_" or name == "__init__"}
    bases = {f"is a {base.__name__}": True for base in item.__mro__ if base not in own[1:]}
    if issubclass(item, Exception):
        bases |= {f"is a {base.__name__}": True for base in own}
    return bases | {name: python(getattr(item, name), f"{path}.{name}") for name in names}


def wire_types(messages, enums):
    offered = {enum.name: {v.name: v.number for v in enum.value} for enum in enums}
    for message in messages:
        offered[message.name] = wire_types(message.nested_type, message.enum_type)
        for f in message.field:
            oneof = message.oneof_decl[f.oneof_index].name if f.HasField("oneof_index") else None
            offered[message.name][f.name] = [f.number, f.type, f.type_name, f.label, oneof]
    return offered


def wire():
    offered = {}
    for module in pkgutil.iter_modules(v1.__path__):
        if module.name.endswith("_pb2"):
            descriptor = import_module(f"{v1.__name__}.{module.name}").DESCRIPTOR
            file = FileDescriptorProto.FromString(descriptor.serialized_pb)
            package = offered.setdefault(file.package, {})
            package |= wire_types(file.message_type, file.enum_type)
            for service in file.service:
                package[service.name] = {
                    m.name: [m.input_type, m.client_streaming, m.output_type, m.server_streaming]
                    for m in service.method
                }
    return offered


if __name__ == "__main__":
    names = {
        module.__name__: {name: python(getattr(module, name), name) for name in module.__all__}
        for module in (arguendo, arguendo.learners)
    }
    surface = {"commands": commands(cli, "arguendo"), "python": names, "wire": wire()}
    print(json.dumps(surface | {"required": required, "file": arguendo.__file__}))
