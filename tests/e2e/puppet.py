"""Makes another process issue system calls, by tracing it."""
import ctypes
import os
import signal
import socket
import struct

CONTINUE, SINGLESTEP, DETACH, SYSCALL = 7, 9, 17, 24
GETREGSET, SETREGSET, SEIZE, INTERRUPT, GET_SYSCALL_INFO = 0x4204, 0x4205, 0x4206, 0x4207, 0x420E
GENERAL_REGISTERS = 1
PIDFD_GETFD = 438

# The registers are places in the kernel's struct of them.
if os.uname().machine == "x86_64":
    REGISTER_COUNT, ARGUMENTS, NUMBER, RESULT, SP, PC = 27, (14, 13, 12, 7, 9, 8), 10, 10, 19, 16
    INSTRUCTION, LOADER = b"\x0f\x05", b"/lib64/ld-linux-x86-64.so.2"
    CALLS = dict(ioctl=16, socket=41, connect=42, execve=59, kill=62, chmod=90, ptrace=101, openat=257, fchmodat=268,
                 seccomp=317)
else:
    REGISTER_COUNT, ARGUMENTS, NUMBER, RESULT, SP, PC = 34, range(6), 8, 0, 31, 32
    INSTRUCTION, LOADER = b"\x01\x00\x00\xd4", b"/lib/ld-linux-aarch64.so.1"
    CALLS = dict(ioctl=29, socket=198, connect=203, execve=221, kill=129, chmod=None, ptrace=117, openat=56, fchmodat=53,
                 seccomp=277)

Registers = ctypes.c_long * REGISTER_COUNT
libc = ctypes.CDLL(None, use_errno=True)


def trace(request, pid, data=None, address=0):
    if libc.ptrace(ctypes.c_long(request), ctypes.c_long(pid), ctypes.c_long(address), data) < 0:
        raise OSError(ctypes.get_errno(), f"ptrace {request}")


def move_registers(request, pid, registers):
    trace(request, pid, (ctypes.c_long * 2)(ctypes.addressof(registers), ctypes.sizeof(registers)), GENERAL_REGISTERS)
    return registers


def call_in_progress(pid):
    """At a stop for a system call: (its number, its first argument) on the way in, and (its result,) on the way out."""
    info = ctypes.create_string_buffer(40)
    trace(GET_SYSCALL_INFO, pid, info, len(info))
    way, *values = struct.unpack("B23xqq", info)
    return tuple(values if way == 1 else values[:1])


class Puppet:
    """A process that waits in a system call, and so stands at the instruction for one, or just after it."""

    def __init__(self, pid, stopped):
        self.pid, self.alive = pid, True
        self.memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        if not stopped:
            self.stop()
        while not self.find_instruction():
            assert not stopped
            trace(DETACH, pid)
            self.stop()

    def stop(self):
        trace(SEIZE, self.pid)
        trace(INTERRUPT, self.pid)
        os.waitpid(self.pid, 0)

    def find_instruction(self):
        self.saved = move_registers(GETREGSET, self.pid, Registers())
        for self.instruction in (self.saved[PC] - len(INSTRUCTION), self.saved[PC]):
            if os.pread(self.memory, len(INSTRUCTION), self.instruction) == INSTRUCTION:
                return True
        return False

    def call(self, name, *arguments):
        """It has not succeeded if the process is killed for it, or if the architecture has no such call."""
        if CALLS[name] is None:
            return -1
        registers = Registers(*self.saved)
        place = self.saved[SP] - 256
        for register, value in zip(ARGUMENTS, [*arguments, 0, 0, 0, 0, 0]):
            if isinstance(value, bytes):
                place -= len(value) + 8
                os.pwrite(self.memory, value + b"\0", place)
            registers[register] = place if isinstance(value, bytes) else value
        registers[NUMBER], registers[PC] = CALLS[name], self.instruction
        move_registers(SETREGSET, self.pid, registers)
        trace(SINGLESTEP, self.pid)
        status = os.waitpid(self.pid, 0)[1]
        self.alive = os.WIFSTOPPED(status) and os.WSTOPSIG(status) == signal.SIGTRAP
        return move_registers(GETREGSET, self.pid, registers)[RESULT] if self.alive else -1

    def connect(self, family, address):
        fd = self.call("socket", family, socket.SOCK_STREAM)
        return fd if fd < 0 else self.call("connect", fd, address, len(address))

    def release(self):
        if self.alive:
            move_registers(SETREGSET, self.pid, self.saved)
            trace(DETACH, self.pid)
