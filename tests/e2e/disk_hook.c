/*
 * Preloaded into tracewelld by disk.py. Before each call on a file below $DISK_ROOT, it tells the
 * test what is about to happen, and the test says whether the call is to fail, and how.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static bool must_fail(const char *call, const char *path)
{
    const char *root = getenv("DISK_ROOT"), *socket_path = getenv("DISK_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char message[PATH_MAX + 32];
    unsigned char answer = 0;

    if (!root || !socket_path || strncmp(path, root, strlen(root)) != 0)
        return false;
    int size = snprintf(message, sizeof message, "%s %s", call, path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        send(fd, message, size, MSG_NOSIGNAL) == size)
        TEMP_FAILURE_RETRY(recv(fd, &answer, 1, 0));
    close(fd);
    if (answer)
        errno = answer;
    return answer;
}

static bool must_fail_fd(const char *call, int fd)
{
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && must_fail(call, path);
}

#define PASS_ON(name, ...) ((typeof(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int open64(const char *path, int flags, ...)
{
    va_list more;

    va_start(more, flags);
    mode_t mode = flags & O_CREAT ? va_arg(more, mode_t) : 0;

    va_end(more);
    return must_fail("open", path) ? -1 : PASS_ON(open64, path, flags, mode);
}

int mkdir(const char *path, mode_t mode)
{
    return must_fail("mkdir", path) ? -1 : PASS_ON(mkdir, path, mode);
}

int unlink(const char *path)
{
    return must_fail("unlink", path) ? -1 : PASS_ON(unlink, path);
}

ssize_t read(int fd, void *bytes, size_t size)
{
    return must_fail_fd("read", fd) ? -1 : PASS_ON(read, fd, bytes, size);
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
    return must_fail_fd("read", fd) ? -1 : PASS_ON(pread64, fd, bytes, size, offset);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    return must_fail_fd("write", fd) ? -1 : PASS_ON(write, fd, bytes, size);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return must_fail_fd("write", fd) ? -1 : PASS_ON(pwrite64, fd, bytes, size, offset);
}

int ftruncate64(int fd, off64_t size)
{
    return must_fail_fd("truncate", fd) ? -1 : PASS_ON(ftruncate64, fd, size);
}

int fallocate64(int fd, int mode, off64_t offset, off64_t size)
{
    return must_fail_fd("erase", fd) ? -1 : PASS_ON(fallocate64, fd, mode, offset, size);
}

/* The disk is the test's model of one, so a real sync would only take time. */
int fsync(int fd)
{
    return must_fail_fd("sync", fd) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
