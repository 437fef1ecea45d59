//! Lets a debugger drive a [`Process`] over GDB's remote protocol.

mod architecture;
mod debuggee;

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::mpsc::{self, TryRecvError};

use gdbstub::common::Signal;
use gdbstub::conn;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use gdbstub::stub::{DisconnectReason, GdbStub};

use crate::linux::Process;
use crate::stop::Stop;
use debuggee::{Debuggee, Reason};

/// How a debugger's session ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The program exited, or the debugger let it die of this stop.
    Stopped(Stop),
    /// The debugger left, and the program may run on.
    Detached,
    /// The debugger killed the program.
    Killed,
}

/// Serves a debugger whose bytes come from `input`, until its session ends.
///
/// A thread reads `input`, so that the debugger can interrupt the program. It ends when `input`
/// does.
pub fn serve(
    process: &mut Process<'_>,
    input: impl Read + Send + 'static,
    output: impl Write,
) -> io::Result<Ending> {
    let (sender, received) = mpsc::sync_channel(1 << 12);
    let mut bytes = BufReader::new(input).bytes().map_while(Result::ok);
    std::thread::spawn(move || bytes.try_for_each(|byte| sender.send(byte)));
    let closed = || io::Error::other("the debugger closed the connection");
    let failed = |error: &dyn std::fmt::Display| io::Error::other(error.to_string());

    let mut debuggee = Debuggee::new(process);
    // One packet may set all the registers, with two digits for each byte.
    let all: usize = debuggee.registers.iter().map(|it| it.size).sum();
    let stub = GdbStub::builder(Replies(BufWriter::new(output)));
    let stub = stub.packet_buffer_size(2 * all + 4096).build();
    let mut next = stub
        .map_err(|it| failed(&it))?
        .run_state_machine(&mut debuggee);
    loop {
        next = match next.map_err(|it| failed(&it))? {
            State::Idle(stub) => {
                let byte = received.recv().map_err(|_| closed())?;
                stub.incoming_data(&mut debuggee, byte)
            }
            State::Running(mut stub) => {
                stub.borrow_conn().0.flush()?;
                loop {
                    if let Some(reason) = debuggee.advance() {
                        break stub.report_stop(&mut debuggee, reason);
                    }
                    match received.try_recv() {
                        Ok(byte) => break stub.incoming_data(&mut debuggee, byte),
                        Err(TryRecvError::Empty) => {}
                        Err(TryRecvError::Disconnected) => return Err(closed()),
                    }
                }
            }
            State::CtrlCInterrupt(stub) => {
                stub.interrupt_handled(&mut debuggee, Some(Reason::Signal(Signal::SIGINT)))
            }
            State::Disconnected(mut stub) => {
                // A debugger that kills the program may have gone already.
                _ = stub.borrow_conn().0.flush();
                return Ok(match (stub.get_reason(), debuggee.stop) {
                    (DisconnectReason::Disconnect, _) => Ending::Detached,
                    (DisconnectReason::Kill, _) | (_, None) => Ending::Killed,
                    (_, Some(stop)) => Ending::Stopped(stop),
                });
            }
        };
    }
}

struct Replies<W: Write>(BufWriter<W>);

impl<W: Write> conn::Connection for Replies<W> {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
