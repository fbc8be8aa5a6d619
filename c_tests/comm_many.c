/* Memory alone limits the number of communicators: none keeps a descriptor or a mapping.
 *
 * Suite: not on peers: MPICH has room for about 2,000.
 */
#include "check.h"

#include <dirent.h>

enum { MANY = 3000 };

static int open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;
    CHECK(directory != NULL);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static int mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    CHECK(maps != NULL);
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

int main(int argc, char **argv)
{
    static MPI_Comm comms[MANY];
    test_begin(&argc, &argv);
    int descriptors_before = open_descriptors(), mappings_before = mappings();

    for (int i = 0; i < MANY; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        if (i % 10 == 0) {
            int sum;
            MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
            CHECK_EQ(sum, i * size);
        }
    }
    /* Connections to peers and the growth of the heap account for a few. */
    CHECK(open_descriptors() - descriptors_before < 4 * size + 20);
    CHECK(mappings() - mappings_before < 4 * size + 50);

    for (int i = 0; i < MANY; i++)
        MPI_Comm_free(&comms[i]);
    return test_end();
}
