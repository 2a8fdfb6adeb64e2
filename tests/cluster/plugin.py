"""A device plugin that offers /dev/kvm as devic.es/kvm. Its few messages are written out by hand."""
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

FOLDER = "unix:///var/lib/kubelet/device-plugins/"


def message(**fields):
    """Each is fN=TEXT, or a list of those, and shorter than 128 bytes."""
    return b"".join(bytes([int(name[1:]) << 3 | 2, len(value)]) + value
                    for name, given in fields.items() for value in (given if isinstance(given, list) else [given]))


def watch(request, context):
    yield message(f1=[message(f1=b"%d" % number, f2=b"Healthy") for number in range(8)])
    threading.Event().wait()


def answer(reply):
    return grpc.unary_unary_rpc_method_handler(lambda request, context: reply)


server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", {
    "GetDevicePluginOptions": answer(b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(watch),
    "Allocate": answer(message(f1=message(f3=message(f1=b"/dev/kvm", f2=b"/dev/kvm", f3=b"rw")))),
})])
server.add_insecure_port(FOLDER + "kvm.sock")
server.start()
grpc.insecure_channel(FOLDER + "kubelet.sock").unary_unary("/v1beta1.Registration/Register")(
    message(f1=b"v1beta1", f2=b"kvm.sock", f3=b"devic.es/kvm"), wait_for_ready=True)
server.wait_for_termination()
