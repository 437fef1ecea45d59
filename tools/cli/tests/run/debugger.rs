//! `--gdb`, from the debugger's side of the protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use crate::command::TOY;
use crate::{Desk, HEXAGON, RV32, RV64};

struct Session {
    child: Child,
    requests: Box<dyn Write>,
    replies: BufReader<Box<dyn Read>>,
}

impl Session {
    fn on_streams(desk: &Desk, line: &str) -> Self {
        let mut child = desk
            .command(&format!("run --gdb - {line}"))
            .spawn()
            .unwrap();
        Self {
            requests: Box::new(child.stdin.take().unwrap()),
            replies: BufReader::new(Box::new(child.stdout.take().unwrap())),
            child,
        }
    }

    fn send(&mut self, request: &str) {
        let sum = request.bytes().fold(0, u8::wrapping_add);
        let packet = format!("+${request}#{sum:02x}");
        self.requests.write_all(packet.as_bytes()).unwrap();
    }

    fn reply(&mut self) -> String {
        let (mut packet, mut text) = (Vec::new(), String::new());
        self.replies.skip_until(b'$').unwrap();
        self.replies.read_until(b'#', &mut packet).unwrap();
        self.replies.read_exact(&mut [0; 2]).unwrap();
        let mut bytes = packet[..packet.len() - 1].iter();
        while let Some(&byte) = bytes.next() {
            match (byte, text.chars().last()) {
                // A run of the last character, with its length plus 29.
                (b'*', Some(last)) => text.extend((29..*bytes.next().unwrap()).map(|_| last)),
                _ => text.push(byte.into()),
            }
        }
        text
    }

    /// Requires each request's reply to start as given.
    #[track_caller]
    fn expect(&mut self, exchanges: &[(&str, &str)]) {
        for (request, start) in exchanges {
            self.send(request);
            let reply = self.reply();
            assert!(
                reply.starts_with(start),
                "{request} gave {reply}, not {start}"
            );
        }
    }

    /// Each register in the target description, as `name:bits`.
    fn registers(&mut self) -> Vec<String> {
        self.send("qXfer:features:read:target.xml:0,4000");
        let text = self.reply();
        let registers = text
            .split("<reg name=")
            .skip(1)
            .map(|it| Vec::from_iter(it.split('"')));
        registers.map(|it| format!("{}:{}", it[1], it[3])).collect()
    }

    fn status(mut self) -> i32 {
        drop(self.requests);
        self.child.wait().unwrap().code().unwrap()
    }
}

/// Its instructions are at 0x10100, 0x10104 and so on.
const PROGRAM: &str = ".option norvc; lui t0, 0x11; li a0, 5; sw a0, 0(t0); lw a0, 4(t0)
                       li a7, 93; ecall";

#[test]
fn a_debugger_steps_breaks_watches_and_changes_a_program() {
    let desk = RV64.desk(PROGRAM);
    let mut session = Session::on_streams(&desk, "program");
    session.expect(&[
        ("p20", "0001010000000000"),
        ("s", "S05"),
        ("p5", "0010010000000000"),
        ("Z0,10108,4", "OK"),
        ("c", "T05"),
        ("p20", "0801010000000000"),
        ("z0,10108,4", "OK"),
        ("Pa=0700000000000000", "OK"),
        ("Z2,11000,4", "OK"),
        ("c", "T05thread:01;watch:011000"),
        ("m11000,4", "07000000"),
        ("M11004,1:2a", "OK"),
        ("m0,4", "E"),
        ("M0,1:00", "E"),
        ("p99", "E"),
        ("c", "W2a"),
    ]);
    assert_eq!(session.status(), 42);
}

#[test]
fn the_registers_are_those_of_the_description() {
    let names = |desk: &Desk, line| Session::on_streams(desk, line).registers();
    let rv32 = names(&RV32.desk(PROGRAM), "program");
    assert_eq!(rv32[..3], ["zero:32", "ra:32", "sp:32"]);
    assert_eq!(rv32[31..34], ["t6:32", "pc:32", "ft0:64"]);
    let hexagon = names(&HEXAGON.desk("nop"), "program");
    assert_eq!([&hexagon[31], &hexagon[41]], ["r31:32", "pc:32"]);
    let toy = Desk::with(&[("toy.isa", TOY.as_bytes()), ("code", &[0x11])]);
    assert_eq!(
        names(&toy, "--isa toy.isa -f bin code"),
        ["r0:8", "r1:8", "r2:8", "r3:8", "pc:8"]
    );
}

#[test]
fn a_narrow_register_is_written_with_its_sign() {
    let desk = RV32.desk("sltz a0, a1; li a7, 93; ecall");
    let mut session = Session::on_streams(&desk, "program");
    session.send("g");
    let mut all = session.reply();
    all.replace_range(11 * 8..12 * 8, "000000f0");
    session.expect(&[(&format!("G{all}"), "OK"), ("c", "W01")]);
}

#[test]
fn a_stray_access_is_a_signal_that_the_debugger_may_pass_on() {
    let desk = RV64.desk("lw a0, 0(zero)");
    let mut session = Session::on_streams(&desk, "program");
    session.expect(&[("c", "S0b"), ("p20", "00010100"), ("vCont;C0b", "X0b")]);
    assert_eq!(session.status(), 1);
}

#[test]
fn on_loopback_a_debugger_interrupts_a_loop_and_detaches() {
    let desk = RV64.desk("1: beqz a0, 1b; li a7, 93; ecall");
    let mut child = desk.command("run --gdb 0 program").spawn().unwrap();
    let (mut messages, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    messages.read_line(&mut line).unwrap();
    let port = line
        .trim()
        .strip_prefix("waiting for a debugger on 127.0.0.1:")
        .unwrap();
    let stream = TcpStream::connect(("127.0.0.1", port.parse().unwrap())).unwrap();
    let mut session = Session {
        child,
        requests: Box::new(stream.try_clone().unwrap()),
        replies: BufReader::new(Box::new(stream)),
    };
    session.send("c");
    session.requests.write_all(&[3]).unwrap();
    assert_eq!(session.reply(), "S02");
    session.expect(&[("Pa=0900000000000000", "OK"), ("D", "OK")]);
    assert_eq!(session.status(), 9);
}
