"""The part of Caffe's protocol buffers that radiomorph reads and writes, built without protoc.

Each field is ``[repeated] TYPE NAME[=DEFAULT] [NUMBER]``. Numbers matter only in the messages
that are stored as binary, where they are Caffe's own. Text is parsed strictly, so a setting
that no engine here would honour is refused instead of ignored.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from radiomorph.core.errors import RadiomorphError

_ENUMS = {
    "Phase": "TRAIN TEST",
    "Backend": "LEVELDB LMDB",
    "PoolMethod": "MAX AVE",
    "NormRegion": "ACROSS_CHANNELS",
    "Implementation": "DEFAULT CAFFE CUDNN",
    "SolverMode": "CPU GPU",
}

_MESSAGES = {
    # Text: nets and solvers.
    "Net": "string name; repeated string input; repeated Shape input_shape;"
    "repeated int32 input_dim; repeated Layer layer",
    "Layer": "string name; string type; repeated string bottom; repeated string top;"
    "repeated Rule include; repeated Multipliers param; Input input_param; Data data_param;"
    "Convolution convolution_param; InnerProduct inner_product_param; Pooling pooling_param;"
    "LRN lrn_param; Dropout dropout_param; Infogain infogain_loss_param;"
    "BatchNorm batch_norm_param; Scale scale_param; Power power_param; Log log_param",
    "Rule": "Phase phase",
    "Multipliers": "double lr_mult=1; double decay_mult=1",
    "Filler": "string type=constant; double value; double std=1",
    "Input": "repeated Shape shape",
    "Data": "string source; uint32 batch_size; Backend backend",
    "Convolution": "uint32 num_output; bool bias_term=true; uint32 kernel_size; uint32 stride=1;"
    "uint32 pad; uint32 group=1; Filler weight_filler; Filler bias_filler; Implementation engine",
    "InnerProduct": "uint32 num_output; bool bias_term=true; Filler weight_filler;"
    "Filler bias_filler",
    "Pooling": "PoolMethod pool; uint32 kernel_size; uint32 stride=1; bool global_pooling;"
    "Implementation engine",
    "Power": "double scale=1; double shift",
    "Log": "double scale=1; double shift",
    "LRN": "uint32 local_size=5; double alpha=1; double beta=0.75; double k=1;"
    "NormRegion norm_region; Implementation engine",
    "Dropout": "double dropout_ratio=0.5",
    "BatchNorm": "double moving_average_fraction=0.999; double eps=1e-5",
    "Scale": "bool bias_term",
    "Infogain": "string source",
    "Solver": "string net; string type=SGD; double base_lr; string lr_policy; double gamma;"
    "double power; int32 stepsize; double momentum; double momentum2=0.999; double delta=1e-8;"
    "double weight_decay; int32 max_iter; int32 test_iter; int32 test_interval;"
    "bool test_initialization=true; int32 display; int32 average_loss=1; int32 snapshot;"
    "string snapshot_prefix; int64 random_seed=-1; SolverMode solver_mode=GPU",
    # Binary. Caffe packs its arrays of numbers, so they can be taken as bytes without a copy
    # for each value. Fields 10 and 12 of a blob are NVIDIA's.
    "Shape": "repeated int64 dim 1",
    "Blob": "int32 num 1; int32 channels 2; int32 height 3; int32 width 4; repeated bytes data 5;"
    "Shape shape 7; repeated bytes double_data 8; int32 raw_data_type 10; bytes raw_data 12",
    "StoredLayer": "string name 1; string type 2; repeated Blob blobs 7",
    "StoredV1Layer": "string name 4; repeated Blob blobs 6",
    "StoredNet": "string name 1; repeated StoredV1Layer layers 2; repeated StoredLayer layer 100",
    "Datum": "int32 channels 1; int32 height 2; int32 width 3; bytes data 4; int32 label 5",
    "SolverState": "int32 iter 1; string learned_net 2; repeated Blob history 3;"
    "int32 current_step 4",
}


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="radiomorph.proto", syntax="proto2")
    for name, values in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            enum.value.add(name=value, number=number)
    for name, declarations in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for place, declaration in enumerate(declarations.split(";"), start=1):
            kind, field_name, *given = declaration.replace("repeated", "").split()
            field_name, _, default = field_name.partition("=")
            field = message.field.add(name=field_name, number=int(given[0]) if given else place)
            field.label = (
                field.LABEL_REPEATED if "repeated" in declaration else field.LABEL_OPTIONAL
            )
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_ENUM if kind in _ENUMS else field.TYPE_MESSAGE
                field.type_name = f".{kind}"
            if default:
                field.default_value = default
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build_pool()

Message = Any  # the classes are made at run time


def message(kind: str, /, **fields: Any) -> Message:
    """A new message of one of the kinds above."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(kind))(**fields)


def copy_of(original: Message) -> Message:
    duplicate = type(original)()
    duplicate.CopyFrom(original)
    return duplicate


def parse_text(kind: str, text: str | bytes) -> Message:
    try:
        return text_format.Parse(text, message(kind))
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise RadiomorphError(
            f"is not a prototxt that radiomorph can run ({error}). Remove that setting, or "
            "convert an old prototxt with Caffe's upgrade_net_proto_text."
        ) from error


def as_text(content: Message) -> str:
    return text_format.MessageToString(content)
