"""Runs a problem's checker on one output, in a child that no response has been in."""

from gradebox_runner.child import main_program, served_files
from gradebox_runner.child.process import Process, handles
from gradebox_runner.child.solution_module import compile_setup
from gradebox_runner.wire.data_jobs import FEEDBACK_DIRECTORY, CheckerJob


@handles(CheckerJob)
def run_checker(process: Process, job: CheckerJob) -> None:
    code = compile(job.source, "<checker>", "exec", dont_inherit=True)
    main_program.give_input(process, job.input)
    process.start_clock()
    process.set_up((compile_setup(""), False))
    served_files.serve(job.files, FEEDBACK_DIRECTORY)
    main_program.start(process, ["checker.py", *job.arguments])
    main_program.finish(process, main_program.run(process, code))
