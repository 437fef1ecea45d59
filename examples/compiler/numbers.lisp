; Prints the tenth Fibonacci number, the greatest common divisor of two numbers, and some squares.

(fn fibonacci (n)
  (if (< n 2) n (+ (fibonacci (- n 1)) (fibonacci (- n 2)))))

(fn gcd (a b)
  (while (- a b)
    (if (< a b) (set b (- b a)) (set a (- a b))))
  a)

(fn main ()
  (print (fibonacci 10))
  (print (gcd 1071 462))
  (set i 1)
  (while (< i 5)
    (print (* i i))
    (set i (+ i 1))))
