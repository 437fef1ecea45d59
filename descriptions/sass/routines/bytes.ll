; `memcpy` and `memset` of more than a few pieces, a byte or a word at a time.

define void @isagen.memcpy.i8(ptr %to, ptr %from, i64 %size) {
  %none = icmp eq i64 %size, 0
  br i1 %none, label %done, label %loop

loop:
  %at = phi i64 [ 0, %0 ], [ %next, %loop ]
  %source = getelementptr i8, ptr %from, i64 %at
  %piece = load i8, ptr %source
  %target = getelementptr i8, ptr %to, i64 %at
  store i8 %piece, ptr %target
  %next = add i64 %at, 1
  %more = icmp ne i64 %next, %size
  br i1 %more, label %loop, label %done

done:
  ret void
}

define void @isagen.memset.i8(ptr %to, i8 %byte, i64 %size) {
  %none = icmp eq i64 %size, 0
  br i1 %none, label %done, label %loop

loop:
  %at = phi i64 [ 0, %0 ], [ %next, %loop ]
  %target = getelementptr i8, ptr %to, i64 %at
  store i8 %byte, ptr %target
  %next = add i64 %at, 1
  %more = icmp ne i64 %next, %size
  br i1 %more, label %loop, label %done

done:
  ret void
}

define void @isagen.memcpy.i32(ptr %to, ptr %from, i64 %size) {
  %none = icmp eq i64 %size, 0
  br i1 %none, label %done, label %loop

loop:
  %at = phi i64 [ 0, %0 ], [ %next, %loop ]
  %source = getelementptr i8, ptr %from, i64 %at
  %piece = load i32, ptr %source
  %target = getelementptr i8, ptr %to, i64 %at
  store i32 %piece, ptr %target
  %next = add i64 %at, 4
  %more = icmp ne i64 %next, %size
  br i1 %more, label %loop, label %done

done:
  ret void
}

define void @isagen.memset.i32(ptr %to, i8 %byte, i64 %size) {
  %low = zext i8 %byte to i32
  %piece = mul i32 %low, 16843009
  %none = icmp eq i64 %size, 0
  br i1 %none, label %done, label %loop

loop:
  %at = phi i64 [ 0, %0 ], [ %next, %loop ]
  %target = getelementptr i8, ptr %to, i64 %at
  store i32 %piece, ptr %target
  %next = add i64 %at, 4
  %more = icmp ne i64 %next, %size
  br i1 %more, label %loop, label %done

done:
  ret void
}
