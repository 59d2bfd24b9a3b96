"""A frame as a folder of Parquet files."""


def in_parts(data, folder):
    for index, part in enumerate(data.iter_slices(1500)):
        part.write_parquet(folder / f"{index}.parquet")
    return folder
