/* What the tests of files share. */
#ifndef FILES_H
#define FILES_H

#include "check.h"

/* A new, empty file on every rank, which goes when it is closed. Its errors are fatal. */
static inline MPI_File open_scratch(MPI_Info info)
{
    static int opened;
    char name[32];
    snprintf(name, sizeof name, "scratch%d", opened++);
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, mode, info, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Makes every rank's writes visible to the others. */
static inline void settle(MPI_File file)
{
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
}

static inline void view_as(MPI_File file, MPI_Datatype type)
{
    MPI_File_set_view(file, 0, type, type, "native", MPI_INFO_NULL);
}

/* This rank sees `ints` ints in every `ints` * `slots`, in the slot of its own number. */
static inline void view_interleaved(MPI_File file, int ints, int slots)
{
    MPI_Datatype run, tile;
    MPI_Aint bytes = ints * sizeof(int);
    MPI_Type_contiguous(ints, MPI_INT, &run);
    MPI_Type_create_resized(run, 0, slots * bytes, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, rank * bytes, MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&run);
    MPI_Type_free(&tile);
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline MPI_Offset size_of(MPI_File file)
{
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    return bytes;
}

static inline MPI_Offset position_of(MPI_File file)
{
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    return position;
}

static inline MPI_Offset shared_position_of(MPI_File file)
{
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
    return position;
}

#endif
