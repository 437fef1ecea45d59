; The CRC-32 of the nine digits, a bit at a time.
@digits = private constant [9 x i8] c"123456789"

define i64 @main() {
entry:
  br label %loop
loop:
  %bit = phi i32 [0, %entry], [%next, %loop]
  %crc = phi i32 [-1, %entry], [%updated, %loop]
  %index = lshr i32 %bit, 3
  %at = getelementptr i8, ptr @digits, i32 %index
  %byte = load i8, ptr %at
  %word = zext i8 %byte to i32
  %within = and i32 %bit, 7
  %data = lshr i32 %word, %within
  %mixed = xor i32 %data, %crc
  %odd = trunc i32 %mixed to i1
  %polynomial = select i1 %odd, i32 -306674912, i32 0
  %shifted = lshr i32 %crc, 1
  %updated = xor i32 %shifted, %polynomial
  %next = add i32 %bit, 1
  %more = icmp ne i32 %next, 72
  br i1 %more, label %loop, label %done
done:
  %final = xor i32 %updated, -1
  %wide = zext i32 %final to i64
  ret i64 %wide
}
