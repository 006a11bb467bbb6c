/* Usage: trace PROGRAM ARGV0 [ARGUMENT...]
 *
 * Prints the address of every instruction that PROGRAM and its forks run, until they exit or one becomes another program. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    pid_t child = fork();
    if (child < 0) return 1;
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execv(argv[1], argv + 2);
        _exit(1);
    }

    int status;
    if (waitpid(child, &status, 0) < 0) return 1;
    if (ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL) < 0) return 1;
    for (pid_t process = child; process > 0 && status >> 16 != PTRACE_EVENT_EXEC; process = wait(&status)) {
        if (!WIFSTOPPED(status)) continue;
        /* A step stops with SIGTRAP, and a new fork with SIGSTOP. */
        if (WSTOPSIG(status) != SIGTRAP && WSTOPSIG(status) != SIGSTOP) return 1;
        struct ptrace_syscall_info position;
        if (ptrace(PTRACE_GET_SYSCALL_INFO, process, sizeof position, &position) < 0) return 1;
        printf("%016llx\n", (unsigned long long)position.instruction_pointer);
        if (ptrace(PTRACE_SINGLESTEP, process, 0, 0) < 0) return 1;
    }
    return 0;
}
