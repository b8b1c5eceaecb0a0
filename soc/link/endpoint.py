"""The device's end of the link: two reliable byte streams over a line that may damage bytes."""

from amaranth import Array, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.soc.frames import MAX_IDENTITY, NO_SESSION, PROTOCOL_VERSION, Kind

from .framing import Deframer, Framer
from .windows import ReceiveWindow, SendWindow

BUFFER_SIZES = (512, 1024, 2048, 4096, 8192, 16384)


class Link(wiring.Component):
    """Delivers every byte exactly once and in order, both ways, at up to a byte a cycle.

    It has no timers: the host's polls uncover whatever was lost. `identity` is what a host is told
    on connecting. The buffers' sizes bound the bytes in flight in each direction.

    - `rx`, `tx`: bytes from and to the line. `rx` is always ready.
    - `commands`: the host's bytes, from five cycles after their frame has ended.
    - `replies`: bytes for the host. They are sent as soon as the line is free.
    - `restart`: pulses when a host opens a session. Both buffers are emptied at that clock edge,
      so use it as a synchronous reset for whatever handles `commands` and `replies`.
    - `idle`: there is nothing to deliver, and nothing to send until a byte arrives.
    """

    rx: In(stream.Signature(8))
    tx: Out(stream.Signature(8))
    commands: Out(stream.Signature(8))
    replies: In(stream.Signature(8))
    restart: Out(1)
    #: High in the cycle before.
    restarting: Out(1)
    idle: Out(1)

    def __init__(
        self, identity: bytes, *, command_buffer: int = 8192, reply_buffer: int = 8192
    ) -> None:
        if len(identity) > MAX_IDENTITY:
            raise ValueError(f"An identity holds at most {MAX_IDENTITY} bytes, not {len(identity)}")
        for size in (command_buffer, reply_buffer):
            if size not in BUFFER_SIZES:
                raise ValueError(f"A buffer's size must be one of {BUFFER_SIZES}, not {size}")
        self._introduction = bytes([PROTOCOL_VERSION]) + identity
        self._command_buffer = command_buffer
        self._reply_buffer = reply_buffer
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        per_session = ResetInserter(self.restart)
        m.submodules.deframer = deframer = Deframer()
        m.submodules.receiver = receiver = per_session(ReceiveWindow(self._command_buffer))
        m.submodules.sender = sender = per_session(SendWindow(self._reply_buffer))
        m.submodules.introducer = introducer = _Constant(self._introduction)
        m.submodules.framer = framer = Framer()

        wiring.connect(m, deframer.payload, receiver.payload)
        wiring.connect(m, receiver.output, wiring.flipped(self.commands))
        wiring.connect(m, wiring.flipped(self.replies), sender.input)
        wiring.connect(m, framer.line, wiring.flipped(self.tx))

        # Frames from the host.
        heard = deframer.header
        session = Signal.like(heard.session, init=NO_SESSION)
        same_session = Signal()
        in_session = Signal()
        m.d.sync += [
            same_session.eq(heard.session == session),
            in_session.eq(session != NO_SESSION),
        ]
        good_data = deframer.good & (heard.kind == Kind.DATA) & same_session & in_session
        m.d.comb += [
            deframer.line.payload.eq(self.rx.payload),
            deframer.line.valid.eq(self.rx.valid),
            self.rx.ready.eq(1),
            receiver.header.eq(heard),
            receiver.end.eq(deframer.end),
            receiver.good.eq(good_data),
            sender.header.eq(heard),
            sender.good.eq(good_data),
        ]
        greets = heard.kind == Kind.HELLO
        opens = (heard.kind == Kind.OPEN) & ~same_session
        m.d.comb += self.restarting.eq(deframer.good & opens)
        m.d.sync += self.restart.eq(self.restarting)
        with m.If(self.restart):
            m.d.sync += session.eq(heard.session)

        # Frames to the host.
        owes_identity = Signal()
        owes_header = Signal()
        header = framer.header
        starting = header.valid & header.ready
        m.d.comb += [
            header.valid.eq(owes_identity | owes_header),
            header.p.kind.eq(Mux(owes_identity, Kind.IDENTITY, Kind.DATA)),
            header.p.session.eq(session),
            header.p.position.eq(sender.position),
            header.p.retried.eq(sender.retried),
            header.p.acknowledged.eq(receiver.acknowledged),
            header.p.limit.eq(receiver.limit),
            header.p.retry.eq(receiver.retry),
            introducer.start.eq(starting & owes_identity),
            sender.start.eq(starting & ~owes_identity),
            framer.more.eq(introducer.output.valid | sender.more),
        ]
        with m.If(introducer.output.valid):
            wiring.connect(m, introducer.output, framer.payload)
        with m.Else():
            wiring.connect(m, sender.payload, framer.payload)

        with m.If(introducer.start):
            m.d.sync += owes_identity.eq(0)
        with m.If(sender.start):
            m.d.sync += owes_header.eq(0)
        with m.Elif(sender.pending & ~sender.more & in_session):
            m.d.sync += owes_header.eq(1)
        with m.If(deframer.good & greets):
            m.d.sync += owes_identity.eq(1)
        with m.If(deframer.good & ~greets & ~opens | self.restart | receiver.freed):
            m.d.sync += owes_header.eq(1)

        has_news = header.valid | self.restart | (self.replies.valid | sender.pending) & in_session
        m.d.comb += self.idle.eq(deframer.idle & receiver.idle & framer.idle & ~has_news)
        return m


class _Constant(wiring.Component):
    """Streams `content` to `output`, from the cycle after each `start`."""

    start: In(1)
    output: Out(stream.Signature(8))

    def __init__(self, content: bytes) -> None:
        self._content = content
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        index = Signal(range(len(self._content) + 1))
        with m.If(self.start | self.output.valid & self.output.ready):
            done = index == len(self._content)
            m.d.sync += [
                self.output.payload.eq(Array(Const(byte, 8) for byte in self._content)[index]),
                self.output.valid.eq(~done),
                index.eq(Mux(done, 0, index + 1)),
            ]
        return m
