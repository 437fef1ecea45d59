// C++ with no handler of its own: templates, virtual calls, statics and thread-local objects.

struct Shape {
    virtual int area() const noexcept = 0;
    virtual ~Shape() = default;
};

template <int Side> struct Square : Shape {
    int area() const noexcept override { return Side * Side; }
};

int measure(const Shape &) noexcept;
int seed() noexcept;
inline int shared = seed();
thread_local int own = seed();

int total(bool large) {
    static int once = seed();
    return once + shared + own + (large ? measure(Square<9>()) : measure(Square<2>()));
}
