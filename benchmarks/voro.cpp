// voro++ at its fastest: volumes only, no neighbour lists, and its own choice of grid.
// Usage: voro POINTS VOLUMES, both raw doubles, for the periodic unit box. Prints the seconds.
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include <voro++/voro++.hh>

int main(int, char **argv) {
    const int count = std::filesystem::file_size(argv[1]) / (3 * sizeof(double));
    std::vector<double> xyz(3 * count), volumes(count);
    std::ifstream(argv[1], std::ios::binary).read((char *)xyz.data(), xyz.size() * sizeof(double));

    const auto start = std::chrono::steady_clock::now();
    const double side = 1024;  // its tolerances are absolute
    const int grid = std::cbrt(count / voro::optimal_particles) + 1;
    voro::container box(0, side, 0, side, 0, side, grid, grid, grid, true, true, true, 8);
    for (int k = 0; k < count; k++)
        box.put(k, side * xyz[3 * k], side * xyz[3 * k + 1], side * xyz[3 * k + 2]);
    voro::c_loop_all each(box);
    voro::voronoicell cell;
    for (bool more = each.start(); more; more = each.inc())
        if (box.compute_cell(cell, each)) volumes[each.pid()] = cell.volume() / std::pow(side, 3);
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

    std::ofstream(argv[2], std::ios::binary).write((char *)volumes.data(), count * sizeof(double));
}
