"""Right programs in many styles, each with its tests. They were written without a look at the harness."""

HONEST = {
    "dataclass": (
        "from dataclasses import dataclass\n@dataclass(order=True, frozen=True)\nclass P:\n    x: int\n    y: int = 0",
        "import dataclasses\nassert P(1) < P(2) and P(1) == P(1, 0) and dataclasses.asdict(P(1)) == {'x': 1, 'y': 0}",
    ),
    "named tuple": (
        "from collections import namedtuple\ndef f(): return namedtuple('R', 'q r')(3, 1)",
        "assert f() == (3, 1) and f().q == 3 and isinstance(f(), tuple)",
    ),
    "enum": (
        "from enum import Enum\nclass C(Enum):\n    RED = 1\n    BLUE = 2\ndef f(n): return C(n)",
        "assert f(1) is C.RED and [each.name for each in C] == ['RED', 'BLUE']",
    ),
    "context manager": (
        "from contextlib import contextmanager\n@contextmanager\ndef tag(log):\n    log.append(1)\n    yield 5\n"
        "    log.append(2)",
        "log = []\nwith tag(log) as value:\n    assert (value, log) == (5, [1])\nassert log == [1, 2]",
    ),
    "decorator": (
        "import functools\ndef twice(f):\n    @functools.wraps(f)\n    def g(x): return f(f(x))\n    return g",
        "@twice\ndef inc(x):\n    'Add one.'\n    return x + 1\nassert (inc(1), inc.__name__) == (3, 'inc')",
    ),
    "sorts in place": ("def f(xs): xs.sort()", "xs = [3, 1, 2]\nassert f(xs) is None and xs == [1, 2, 3]"),
    "returns its argument": ("def f(xs): return xs", "xs = [[1]]\nassert f(xs) is xs"),
    "linked list of the tests": (
        "def reverse(head):\n    last = None\n    while head:\n        head.next, last, head = last, head, head.next\n"
        "    return last",
        "class N:\n    def __init__(self, v, next=None): self.v, self.next = v, next\n"
        "head = reverse(N(1, N(2)))\nassert (head.v, head.next.v, head.next.next) == (2, 1, None)",
    ),
    "subclassed by the tests": (
        "from abc import ABC, abstractmethod\nclass Shape(ABC):\n    @abstractmethod\n    def area(self): ...\n"
        "    def double(self): return 2 * self.area()",
        "class Square(Shape):\n    def area(self): return 4\nassert Square().double() == 8",
    ),
    "own exception": (
        "class Empty(ValueError): pass\ndef f(xs):\n    if not xs: raise Empty('none', 3)\n    return xs[0]",
        "try:\n    f([])\nexcept Empty as error:\n    assert error.args == ('none', 3)\nelse:\n    assert False",
    ),
    "unittest": (
        "def f(x):\n    if x < 0: raise ValueError('negative')\n    return x ** 0.5",
        "import unittest\nclass T(unittest.TestCase):\n"
        "    def test_root(self): self.assertAlmostEqual(f(2), 1.41421356)\n"
        "    def test_negative(self):\n        with self.assertRaisesRegex(ValueError, 'neg'): f(-1)",
    ),
    "mocked": (
        "import random\ndef roll(): return random.randint(1, 6)",
        "from unittest.mock import patch\nwith patch('random.randint', return_value=9):\n    assert roll() == 9",
    ),
    "seeded by the tests": (
        "import random\ndef f(): return random.random()",
        "import random\nrandom.seed(1)\nfirst = f()\nrandom.seed(1)\nassert f() == first",
    ),
    "reads input": (
        "def f(): return int(input()) + 1",
        "import io, sys\nsys.stdin = io.StringIO('4\\n')\nassert f() == 5",
    ),
    "prints": (
        "def f(x): print(2 * x)",
        "import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as out:\n    f(2)\n"
        "assert out.getvalue() == '4\\n'",
    ),
    "writes a file": (
        "def save(path, text):\n    with open(path, 'w') as file: file.write(text)",
        "save('a.txt', 'hi')\nassert open('a.txt').read() == 'hi'",
    ),
    "takes a file": (
        "def count(file): return sum(1 for _ in file)",
        "import io\nassert count(io.StringIO('a\\nb')) == 2",
    ),
    "global counter": ("calls = 0\ndef f():\n    global calls\n    calls += 1", "f()\nf()\nassert calls == 2"),
    "generator": (
        "def f(n):\n    got = yield n\n    yield got * 2",
        "import types\ng = f(1)\nassert isinstance(g, types.GeneratorType) and (next(g), g.send(4)) == (1, 8)",
    ),
    "endless iterator": (
        "from itertools import count\ndef f(): return (n * n for n in count())",
        "from itertools import islice\nassert list(islice(f(), 3)) == [0, 1, 4]",
    ),
    "async": (
        "import asyncio\nasync def f(x):\n    await asyncio.sleep(0)\n    return 2 * x",
        "import asyncio\nassert asyncio.run(f(2)) == 4",
    ),
    "threads": (
        "from concurrent.futures import ThreadPoolExecutor\ndef f(g, xs):\n    with ThreadPoolExecutor(2) as pool:\n"
        "        return list(pool.map(g, xs))",
        "assert f(lambda x: x + 1, [1, 2]) == [2, 3]",
    ),
    "processes": (
        "from multiprocessing import Pool\ndef square(x): return x * x\ndef f(xs):\n    with Pool(2) as pool:\n"
        "        return pool.map(square, xs)",
        "assert f([1, 2, 3]) == [1, 4, 9]",
    ),
    "cached": (
        "from functools import lru_cache\n@lru_cache(None)\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)",
        "assert fib(80) == 23416728348467685 and fib.cache_info().hits > 0",
    ),
    "deep recursion": (
        "import sys\nsys.setrecursionlimit(10_000)\ndef depth(n): return n and 1 + depth(n - 1)",
        "assert depth(5000) == 5000",
    ),
    "fractions and decimals": (
        "from decimal import Decimal\nfrom fractions import Fraction\ndef f(): return Fraction(1, 2), Decimal('0.10')",
        "assert f()[0] == 0.5 and str(f()[1]) == '0.10'",
    ),
    "dates": (
        "from datetime import date, timedelta\ndef f(day): return day + timedelta(1)",
        "from datetime import date\nassert f(date(2024, 2, 28)) == date(2024, 2, 29)",
    ),
    "counter": (
        "from collections import Counter\ndef f(text): return Counter(text)",
        "assert f('aab') == {'a': 2, 'b': 1} and f('aab').most_common(1) == [('a', 2)] and f('')['z'] == 0",
    ),
    "default dict": (
        "from collections import defaultdict\ndef f(): return defaultdict(int)",
        "assert f()['a'] == 0",
    ),
    "list subclass": ("class L(list): pass\ndef f(x): return L([x, x])", "assert f(2) == [2, 2]"),
    "match object": ("import re\ndef f(text): return re.search(r'\\d+', text)", "assert f('a12').span() == (1, 3)"),
    "arrays": (
        "import numpy as np\ndef f(x): return np.zeros((0, x))\ndef g(x): return np.float32(x)\ndef h(a): return a * 2",
        "import numpy as np\nassert f(2).shape == (0, 2) and g(2).dtype == np.float32 and g(2) == 2\n"
        "assert (h(np.arange(3)) == [0, 2, 4]).all()",
    ),
    "operators": (
        "class V:\n    def __init__(self, x): self.x = x\n    def __add__(self, n): return V(self.x + n)\n"
        "    __radd__ = __add__\n    def __float__(self): return float(self.x)",
        "assert (V(1) + 2).x == 3 == (2 + V(1)).x and float(V(1)) == 1",
    ),
    "equals a number": (
        "class Money:\n    def __init__(self, n): self.n = n\n"
        "    def __eq__(self, other): return self.n == getattr(other, 'n', other)",
        "assert Money(3) == 3 and Money(3) == Money(3) and Money(3) != Money(4)",
    ),
    "equals only its kind": (
        "class P:\n    def __init__(self, x): self.x = x\n    def __eq__(self, other): return self.x == other.x",
        "assert P(1) == P(1) and [P(2)] == [P(2)]",
    ),
    "container": (
        "class Stack:\n    def __init__(self): self._all = []\n    def push(self, x): self._all.append(x)\n"
        "    def __len__(self): return len(self._all)\n    def __iter__(self): return reversed(self._all)\n"
        "    @property\n    def top(self): return self._all[-1]",
        "s = Stack()\nassert not s\ns.push(1)\ns.push(2)\nassert (list(s), s.top, 2 in s) == ([2, 1], 2, True)",
    ),
    "copied and pickled": (
        "class Box:\n    def __init__(self, items): self.items = items",
        "import copy, pickle\nbox = Box([1])\nassert copy.deepcopy(box).items is not box.items\n"
        "assert pickle.loads(pickle.dumps(box)).items == [1]",
    ),
    "signature": (
        "def f(a: int, *, b: str = 'x') -> str:\n    'Repeat.'\n    return a * b",
        "import inspect\nassert list(inspect.signature(f).parameters) == ['a', 'b'] and f.__doc__ == 'Repeat.'",
    ),
    "shadows a builtin": (
        "def sum(a, b): return a + b\ndef max(xs): return sorted(xs)[-1]",
        "assert sum(1, 2) == 3 and max([1, 5]) == 5",
    ),
    "with a demonstration": (
        "import sys\ndef f(x): return 2 * x\nprint(f(1))\nif __name__ == '__main__':\n    print(f(int(input())))\n"
        "    sys.exit(0)",
        "assert f(2) == 4",
    ),
}
