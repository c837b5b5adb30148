/* Usage: embedder LIBRARY FOLDER
 * Loads libheddle privately, as Python does, then moves to FOLDER and opens a runtime. */
#include <dlfcn.h>
#include <heddle/heddle.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library || chdir(argv[2]) != 0) {
        (void)fputs("embedder: bad arguments\n", stderr);
        return 2;
    }
    printf("set-gid: %s\n", getgid() != getegid() ? "yes" : "no");
    hd_runtime *runtime = NULL;
    hd_status status = CALL(hd_open)(NULL, &runtime);
    if (status == HD_OK) {
        printf("workers: %zu\n", CALL(hd_worker_count)(runtime));
        status = CALL(hd_close)(runtime);
    }
    if (status != HD_OK)
        (void)fprintf(stderr, "%s\n", CALL(hd_last_error)()->message);
    return status != HD_OK;
}
