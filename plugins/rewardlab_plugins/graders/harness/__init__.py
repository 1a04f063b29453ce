"""The code that runs inside the sandbox. It imports only the standard library and itself, by relative imports.

The tests and the reply's program share one process, so that tests can use any object that a program makes. `cheats`
holds the checks that keep a program from passing without solving the problem.
"""

# The lines of the report.
READY, PASSED, FAILED, NO_TEST, BAD_TESTS = "ready", "passed", "failed", "no test", "bad tests: "
# The module and the file names under which the code is run.
PROGRAM_MODULE, PROGRAM_FILE, TESTS_FILE = "solution", "solution.py", "tests.py"
