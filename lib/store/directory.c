#include "store/directory.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/state_files.h"

/* One that others can enter, and that has other things in it, is not ours to make private. */
static int check_is_ours(const char *root, const char *folder, struct error *err)
{
    struct stat status;
    bool has_others = false;

    if (stat(root, &status) || !(status.st_mode & 077) || access(folder, F_OK) == 0)
        return 0;
    DIR *directory = opendir(root);

    for (struct dirent *entry; directory && (entry = readdir(directory));)
        has_others |= entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
    if (directory)
        closedir(directory);
    return has_others ? fail(err, E_CONFLICT,
                             "%s has other files in it: name a new or empty directory", root)
                      : 0;
}

int directory_take(const char *root, const char *folder, struct error *err)
{
    char *path = string_format("%s/%s", root, folder), *within = string_format("%s/.", path);
    bool failed = check_is_ours(root, path, err) || file_make_parents(within, err) ||
                  file_sync_name(path, err) || file_sync_name(root, err);

    free(within);
    free(path);
    if (failed || (chmod(root, 0700) && fail_errno(err, "%s", root)))
        return -1;
    return directory_claim(root, err);
}
