// Zig with its standard library, a thread-local variable and an error.

const std = @import("std");

threadlocal var calls: u32 = 0;

export fn parse(text: [*]const u8, length: usize) u32 {
    calls += 1;
    return std.fmt.parseInt(u32, text[0..length], 10) catch calls;
}
