"""Writes the descriptors of Perfetto's trace, from PyPI's `perfetto` package, to stdout."""

import sys

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import DESCRIPTOR

files = FileDescriptorSet()
DESCRIPTOR.CopyToProto(files.file.add())
sys.stdout.buffer.write(files.SerializeToString())
