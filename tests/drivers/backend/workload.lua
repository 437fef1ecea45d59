-- Calls, tables, strings, floats, errors, coroutines, the compiler and the collector.

local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print("fib", fib(21))

local sieve, primes = {}, 0
for i = 2, 30000 do
    if not sieve[i] then
        primes = primes + 1
        for j = i * i, 30000, i do sieve[j] = true end
    end
end
print("primes", primes)

local state, words, counts = 1, {}, {}
for i = 1, 3000 do
    state = (state * 6364136223846793005 + 1442695040888963407)
    words[i] = string.format("%x", state >> 53):rep(i % 3 + 1)
    counts[words[i]] = (counts[words[i]] or 0) + 1
end
table.sort(words, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
local text = table.concat(words, " ")
print(#text, text:sub(1, 60), select(2, text:gsub("(%d+)(%a)", "%2%1")), text:find("f%x-0 a"))

local x, v = 1.0, 0.0
for step = 1, 20000 do
    v = v - x * 0.001
    x = x + v * 0.001 + math.sqrt(step) * 1e-9
end
print(string.format("%.12g %.12g %a", x, v, 7 // 0.3), 7 % -3, -7 // 2, 2 ^ 53, math.tointeger(3.0))

local function tree(depth) return depth > 0 and { tree(depth - 1), tree(depth - 1) } or {} end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
for _ = 1, 3 do print("nodes", size(tree(11))) end

local Point = {}
Point.__index, Point.__add = Point, function(a, b) return setmetatable({ x = a.x + b.x }, Point) end
local sum = setmetatable({ x = 0 }, Point)
for value in coroutine.wrap(function() for i = 1, 1000 do coroutine.yield(i) end end) do
    sum = sum + { x = value }
end
print(sum.x, pcall(error, "caught"), pcall(function() return #nil end) == false)

local total = 0
for i = 1, 200 do total = total + load(("local a = %d; for j = 1, 3 do a = a * j + ... end return a"):format(i))(i) end
print(total, string.unpack("<i3dz", string.pack("<i3dz", -5, 0.1, "end")), utf8.char(228, 8364))
