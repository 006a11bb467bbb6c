/* Usage: seal_floor PROGRAM [ARGUMENT...]
 *
 * Has the kernel stop the usual calls that a seal stops, reads the first path of each, and looks whether anything is
 * there. It takes a relative path from its own directory, judges nothing and keeps nothing, so a seal does more. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(value) BPF_STMT(BPF_RET | BPF_K, value)
#define STOP(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), ANSWER(SECCOMP_RET_USER_NOTIF)
/* It has a caller and its supervisor share a processor, as a seal does. Older headers lack it. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1

static void look(const struct seccomp_notif *call) {
    int number = call->data.nr;
    int has_folder_first = number == SYS_openat || number == SYS_unlinkat || number == SYS_mkdirat ||
                           number == SYS_renameat || number == SYS_renameat2;
    char path[257] = {0};
    struct iovec ours = {path, sizeof path - 1}, theirs = {(void *)call->data.args[has_folder_first], sizeof path - 1};
    struct stat found;
    if (process_vm_readv(call->pid, &ours, 1, &theirs, 1, 0) > 0) lstat(path, &found);
}

static void *let_go_on(void *listener) {
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) continue;
        look(&call);
        struct seccomp_notif_resp reply = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return NULL;
}

int main(int argc, char **argv) {
    struct sock_filter filter[] = {
        LOAD(nr), STOP(unlink), STOP(unlinkat), STOP(rmdir), STOP(rename), STOP(renameat), STOP(renameat2),
        STOP(mkdir), STOP(mkdirat), STOP(symlink), STOP(link), STOP(chmod), STOP(fchmod), STOP(ftruncate), STOP(execve),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3), LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT, 0, 1), ANSWER(SECCOMP_RET_USER_NOTIF),
        ANSWER(SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) return 1;
    /* The thread below makes none of those calls, so it may be under the filter itself. */
    int status, listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    pthread_t thread;
    if (listener < 0) return 1;
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    if (pthread_create(&thread, NULL, let_go_on, &listener) != 0) return 1;
    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    return wait(&status) < 0 || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}
