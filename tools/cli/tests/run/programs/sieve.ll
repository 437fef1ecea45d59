; The number of primes below 1,000.
@crossed = internal global [1000 x i8] zeroinitializer

define i64 @main() {
entry:
  br label %candidate
candidate:
  %n = phi i32 [2, %entry], [%next, %advance]
  %count = phi i64 [0, %entry], [%counted, %advance]
  %own = getelementptr i8, ptr @crossed, i32 %n
  %mark = load i8, ptr %own
  %prime = icmp eq i8 %mark, 0
  br i1 %prime, label %cross, label %advance
cross:
  %multiple = phi i32 [%n, %candidate], [%further, %cross]
  %at = getelementptr i8, ptr @crossed, i32 %multiple
  store i8 1, ptr %at
  %further = add i32 %multiple, %n
  %inside = icmp slt i32 %further, 1000
  br i1 %inside, label %cross, label %advance
advance:
  %one = zext i1 %prime to i64
  %counted = add i64 %count, %one
  %next = add i32 %n, 1
  %more = icmp slt i32 %next, 1000
  br i1 %more, label %candidate, label %done
done:
  ret i64 %counted
}
